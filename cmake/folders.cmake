# Folders depend one way. Every target sees the whole tree's headers, so the compiler cannot tell: what the targets link
# is checked here, and what their files include by check_includes.cmake, before anything is compiled.

# own_folder(TARGET FOLDER): the folder's files may include only the folders that TARGET links, directly or not.
function(own_folder target folder)
  set_property(TARGET ${target} PROPERTY SONDE_FOLDER ${folder})
  set_property(GLOBAL APPEND PROPERTY SONDE_FOLDER_TARGETS ${target})
  add_dependencies(${target} check_includes)
endfunction()

# Gives TARGET the property SONDE_REACH: its folder and all that it depends on. The other arguments are the way here.
function(find_reach target)
  get_property(folder TARGET ${target} PROPERTY SONDE_FOLDER)
  list(FIND ARGN ${folder} start)
  if(start GREATER_EQUAL 0)
    list(SUBLIST ARGN ${start} -1 cycle)
    list(JOIN cycle " -> " cycle)
    message(FATAL_ERROR "Folders depend on each other: ${cycle} -> ${folder}; move what they share to a lower folder")
  endif()
  get_property(known TARGET ${target} PROPERTY SONDE_REACH SET)
  if(known)
    return()
  endif()

  get_property(owners GLOBAL PROPERTY SONDE_FOLDER_TARGETS)
  get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
  set(reach ${folder})
  foreach(library IN LISTS libraries)
    if(folder MATCHES "^(common|daemon|host)(/|$)")
      set(side ${CMAKE_MATCH_1})
      if(library MATCHES "^(daemon|host)_" AND NOT library MATCHES "^${side}_")
        message(FATAL_ERROR "${folder} depends on ${library}, which is outside ${side}/; move what it needs to common/")
      endif()
    endif()
    if(library IN_LIST owners)
      find_reach(${library} ${ARGN} ${folder})
      get_property(below TARGET ${library} PROPERTY SONDE_REACH)
      list(APPEND reach ${below})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES reach)
  set_property(TARGET ${target} PROPERTY SONDE_REACH ${reach})
endfunction()

function(add_include_check)
  get_property(owners GLOBAL PROPERTY SONDE_FOLDER_TARGETS)
  set(table "")
  set(all_files "")
  foreach(target IN LISTS owners)
    find_reach(${target})
    get_property(folder TARGET ${target} PROPERTY SONDE_FOLDER)
    get_property(reach TARGET ${target} PROPERTY SONDE_REACH)
    file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${folder}/*.[ch]pp)
    string(APPEND table "check_folder(${folder} ${target} \"${reach}\" \"${files}\")\n")
    list(APPEND all_files ${files})
  endforeach()
  list(TRANSFORM all_files PREPEND ${PROJECT_SOURCE_DIR}/)

  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  set(table_file ${PROJECT_BINARY_DIR}/folder_table.cmake)
  file(CONFIGURE OUTPUT ${table_file} CONTENT "${table}")
  add_custom_command(OUTPUT includes.checked
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DTABLE=${table_file} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked
    DEPENDS ${script} ${table_file} ${all_files}
    COMMENT "Checking that folders depend one way" VERBATIM)
  add_custom_target(check_includes DEPENDS includes.checked)
endfunction()

cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_include_check)
