// Numbers as people read them. Each function takes null for a value that is not known.

const UNKNOWN = "–";

function threeDigits(value) {
  return String(Number(value.toPrecision(3)));
}

function scaled(value, names) {
  let index = 0;

  for (; value >= 999.5 && index < names.length - 1; index++) value /= 1000;
  return threeDigits(value) + names[index];
}

function known(format) {
  return (value) => (value === null ? UNKNOWN : format(value));
}

export const bytes = known((value) =>
  scaled(Math.round(value), [" B", " kB", " MB", " GB", " TB", " PB", " EB"]),
);

export const speed = known((value) => `${bytes(value)}/s`);

export const count = known((value) => value.toLocaleString("en"));

// In the currency of the config's prices, which it does not name.
export const money = known((value) =>
  value < 1000 ? threeDigits(value) : count(Math.round(value)),
);

export const frequency = known((value) => {
  const rounded = Math.round(value * 100) / 100;

  return `${scaled(rounded, ["", "k", "M"])} /s`;
});

// Only all is 100%, and only nothing is 0%.
export const percent = known((share) => {
  const tenths = Math.round(share * 1000);

  if (tenths === 0 && share > 0) return "<0.1%";
  return `${(tenths === 1000 && share < 1 ? 999 : tenths) / 10}%`;
});

export const duration = known((seconds) => {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);

  if (seconds === 0) return "0 s";
  if (seconds < 60) return scaled(seconds * 1e6, [" µs", " ms", " s"]);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  if (hours < 48) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} days`;
});

export function age(seconds) {
  return duration(Math.floor(seconds));
}

export function counted(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

export function clock(time, withSeconds = true) {
  const date = new Date(time * 1000);
  const parts = [date.getHours(), date.getMinutes(), ...(withSeconds ? [date.getSeconds()] : [])];

  return parts.map((part) => String(part).padStart(2, "0")).join(":");
}

export function ratio(part, whole) {
  return whole > 0 ? part / whole : null;
}

export function hitRate(traffic) {
  return ratio(traffic.hit_bytes, traffic.hit_bytes + traffic.miss_bytes);
}

export function hotHitRate(flow) {
  return ratio(flow.hot_read_bytes, flow.hot_read_bytes + flow.cold_read_bytes);
}

export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
