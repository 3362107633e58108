# Defines the target tilepool::client: the C++ client, and the Abseil that it was built with.

if(TARGET tilepool::client)
  return()
endif()

get_filename_component(_tilepool_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
file(GLOB _tilepool_libraries "${_tilepool_root}/lib/libabsl_*")

# The libraries need GCC @GCC@'s C++ runtime. A program whose own is older gets the package's.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #include <cstddef>
  static_assert(_GLIBCXX_RELEASE >= @GCC@, \"\");
  int main() {}" TILEPOOL_SYSTEM_RUNTIME_WILL_DO)
if(NOT TILEPOOL_SYSTEM_RUNTIME_WILL_DO)
  list(APPEND _tilepool_libraries "${_tilepool_root}/lib/runtime/libstdc++.so.6")
endif()

add_library(tilepool::client SHARED IMPORTED)
set_target_properties(tilepool::client PROPERTIES
  IMPORTED_LOCATION "${_tilepool_root}/lib/libtilepool.so"
  IMPORTED_SONAME libtilepool.so
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_tilepool_root}/include"
  INTERFACE_LINK_LIBRARIES "${_tilepool_libraries}")

unset(_tilepool_root)
unset(_tilepool_libraries)
