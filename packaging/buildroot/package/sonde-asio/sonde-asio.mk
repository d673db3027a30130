# Asio's headers, for which Buildroot has no package. The name leaves "asio" free for one.

SONDE_ASIO_VERSION = 1.30.2
SONDE_ASIO_SOURCE = asio-$(SONDE_ASIO_VERSION).tar.bz2
SONDE_ASIO_SITE = https://downloads.sourceforge.net/project/asio/asio/$(SONDE_ASIO_VERSION)%20%28Stable%29
SONDE_ASIO_LICENSE = BSL-1.0
SONDE_ASIO_LICENSE_FILES = LICENSE_1_0.txt
SONDE_ASIO_INSTALL_STAGING = YES
SONDE_ASIO_INSTALL_TARGET = NO

define SONDE_ASIO_INSTALL_STAGING_CMDS
	mkdir -p $(STAGING_DIR)/usr/include
	cp -R $(@D)/include/asio.hpp $(@D)/include/asio $(STAGING_DIR)/usr/include
endef

$(eval $(generic-package))
