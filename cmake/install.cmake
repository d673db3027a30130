# cmake --install. docs/install.md lists the components and their files.

include(GNUInstallDirs)
# systemd looks in lib on every architecture, so these do not follow CMAKE_INSTALL_LIBDIR.
set(SONDE_SYSTEMD_UNIT_DIR lib/systemd/system CACHE STRING "Where the systemd units go; empty leaves them out")
set(SONDE_SYSUSERS_DIR lib/sysusers.d CACHE STRING "Where the file that makes the unit's user goes; empty leaves it out")
cmake_path(GET PROJECT_BINARY_DIR FILENAME build_name)
set(SONDE_DAEMON_KIND ${build_name} CACHE STRING "The KIND under which ssh:// finds this build's sonded")

function(install_program name)
  set(data ${CMAKE_INSTALL_DATAROOTDIR})
  install(TARGETS ${name})
  install(FILES LICENSE DESTINATION ${data}/doc/${name})
  install(FILES packaging/completion/${name} DESTINATION ${data}/bash-completion/completions)
  install(FILES packaging/completion/_${name} DESTINATION ${data}/zsh/site-functions)
endfunction()

if(SONDE_HOST)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME sonde)
  install_program(sonde)
  install(FILES packaging/man/sonde.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/sonde)
  install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/sonde)
endif()

if(SONDE_DAEMON)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME sonded)
  install_program(sonded)
  install(FILES packaging/man/sonded.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
  install(FILES packaging/man/sonded.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
  if(SONDE_SYSTEMD_UNIT_DIR)
    install(FILES systemd/sonded.socket DESTINATION ${SONDE_SYSTEMD_UNIT_DIR})
  endif()
  if(SONDE_SYSUSERS_DIR)
    install(FILES systemd/sonded.sysusers DESTINATION ${SONDE_SYSUSERS_DIR} RENAME sonded.conf)
  endif()
  configure_file(cmake/install_service.cmake.in install_service.cmake @ONLY)
  install(SCRIPT ${PROJECT_BINARY_DIR}/install_service.cmake)

  # A board's daemon on the workstation, where host/remote/ssh.cpp looks for it.
  install(TARGETS sonded DESTINATION lib/sonde/${SONDE_DAEMON_KIND} COMPONENT ssh EXCLUDE_FROM_ALL)
endif()
