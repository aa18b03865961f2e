# For the tests of the dashboard and the metrics: Chromium, and Prometheus with its checker.

# Ubuntu has Chromium only as a snap. There the tests use one from PATH, or skip.
ifneq ($(shell grep -sx ID=debian /etc/os-release),)
TEST_PACKAGES += chromium chromium-driver
endif

TEST_EXTRAS += promtool

PROMTOOL := build/tools/prometheus/usr/bin/promtool
PROMETHEUS := build/tools/prometheus/usr/bin/prometheus

.PHONY: promtool

promtool test-python: $(PROMTOOL) $(PROMETHEUS)

# Installing Debian's package would start a service, and conda-forge's lacks promtool.
$(PROMTOOL): | test-packages
	@scripts/unpack-package build/tools/prometheus promtool prometheus

# Where promtool is no package of its own, the server has come with it.
$(PROMETHEUS): | $(PROMTOOL)
	@test -x $@ || scripts/unpack-package build/tools/prometheus prometheus
