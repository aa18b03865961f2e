# `forefeed serve`. Only the command links it.

pkg_check_modules(HTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

forefeed_layer(server fore_cluster fore_lifecycle fore_loader fore_sites PkgConfig::HTTPD PkgConfig::YAML)
