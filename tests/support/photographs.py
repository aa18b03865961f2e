"""A dataset with JPEGs of each kind that a GPU decodes, and pictures that it leaves to the CPU."""

import forefeed as ff
import numpy as np
from PIL import Image
from support.pictures import save

ORIENTATION_TAG = 0x112

FOR_GPU = [
    ("RGB", "JPEG", {"subsampling": "4:2:0"}),
    ("RGB", "JPEG", {"subsampling": "4:2:2"}),
    ("RGB", "JPEG", {"subsampling": "4:4:4", "quality": 98}),
    ("RGB", "JPEG", {"optimize": True, "quality": 40}),
    ("RGB", "JPEG", {"restart_marker_blocks": 5}),
    ("L", "JPEG", {}),
]
FOR_CPU = [
    ("RGB", "JPEG", {"progressive": True}),
    ("CMYK", "JPEG", {}),
    ("RGB", "PNG", {"compress_level": 1}),
    ("RGB", "WEBP", {"method": 0}),
]
KINDS = FOR_GPU + FOR_CPU


def photograph(number, kinds=KINDS):
    """Patches of strong colour under noise, so that a pixel out of place shows."""
    generator = np.random.default_rng(number)
    mode, kind, settings = kinds[number % len(kinds)]
    width, height = generator.integers(64, 300, 2).tolist()

    patches = Image.fromarray(generator.integers(0, 256, (9, 9, 3), np.uint8))
    noise = generator.integers(-30, 30, (height, width, 3))
    pixels = (np.array(patches.resize((width, height))) + noise).clip(0, 255).astype(np.uint8)

    exif = Image.Exif()
    exif[ORIENTATION_TAG] = int(generator.integers(1, 9))

    return save(Image.fromarray(pixels).convert(mode), kind, exif=exif, **settings)


def pack_labelled(folder, pictures):
    samples = (
        {"__key__": str(number), "jpg": picture, "cls": number, "txt": f"caption {number}"}
        for number, picture in enumerate(pictures)
    )

    ff.pack(samples, folder)
    return ff.Dataset(folder)
