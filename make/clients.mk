# The S3 clients that the gateway is tested with, besides those in requirements/tests.txt.

TEST_EXTRAS += clients

CLIENTS := build/tools/clients
S3FS := build/environments/s3fs

.PHONY: clients

clients test-python: $(CLIENTS)/ready $(S3FS)/ready

# Installs wait for each other, because they share conda's cache.
$(CLIENTS)/ready: | hadoop
	$(if $(CONDA),\
	    $(CONDA_CREATE) --prefix "$(CURDIR)/$(CLIENTS)" rclone s5cmd && touch $@,\
	    @echo "No micromamba, mamba or conda is on PATH: the tests of rclone and s5cmd may skip.")
