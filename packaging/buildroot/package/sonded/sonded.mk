# Builds the checkout that holds this tree.

SONDED_VERSION = 0.1.0
SONDED_SITE = $(BR2_EXTERNAL_SONDE_PATH)/../..
SONDED_SITE_METHOD = local
SONDED_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude /build
SONDED_LICENSE = MIT
SONDED_LICENSE_FILES = LICENSE
SONDED_DEPENDENCIES = cereal mbedtls sonde-asio xxhash zstd
SONDED_SUPPORTS_IN_SOURCE_BUILD = NO
SONDED_CONF_OPTS = \
	-DSONDE_HOST=OFF \
	-DSONDE_STATIC=$(if $(BR2_STATIC_LIBS),ON,OFF) \
	-DSONDE_SYSTEMD_UNIT_DIR=$(if $(BR2_INIT_SYSTEMD),lib/systemd/system) \
	-DSONDE_SYSUSERS_DIR=

define SONDED_USERS
	sonde -1 sonde -1 * - - - Sonde recorder
endef

# Buildroot enables every unit that no preset names, and the socket is an alternative to the service.
define SONDED_INSTALL_INIT_SYSTEMD
	mkdir -p $(TARGET_DIR)/usr/lib/systemd/system-preset
	echo 'disable sonded.socket' > $(TARGET_DIR)/usr/lib/systemd/system-preset/50-sonded.preset
endef

define SONDED_INSTALL_INIT_SYSV
	$(INSTALL) -D -m 0755 $(@D)/packaging/sysvinit/sonded $(TARGET_DIR)/etc/init.d/S90sonded
endef

# Any tracer brings in the trace events. This option does so where no other is chosen.
define SONDED_LINUX_CONFIG_FIXUPS
	$(call KCONFIG_ENABLE_OPT,CONFIG_PERF_EVENTS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_FTRACE)
	$(call KCONFIG_ENABLE_OPT,CONFIG_ENABLE_DEFAULT_TRACERS)
endef

$(eval $(cmake-package))
