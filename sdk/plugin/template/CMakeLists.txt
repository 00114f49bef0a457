cmake_minimum_required(VERSION 3.16)
project(my_plugin C)

# Also looks beside the opdock on PATH. To name another, pass -DCMAKE_PREFIX_PATH=FOLDER.
find_package(opdock CONFIG REQUIRED HINTS "${CMAKE_CURRENT_SOURCE_DIR}/.opdock")

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  *.c *.cc *.cpp *.cxx *.c++ *.C *.cu *.comp)
if(sources MATCHES "\\.(cc|cpp|cxx|c\\+\\+|C)(;|$)")
  enable_language(CXX)
  if(NOT CMAKE_CXX_STANDARD)
    set(CMAKE_CXX_STANDARD 17)
  endif()
endif()
opdock_add_plugin(my_plugin_so OUTPUT_NAME my_plugin SOURCES ${sources})

# `opdock check` reads the examples beside the plugin.
configure_file(my_plugin.cases.json my_plugin.cases.json COPYONLY)
