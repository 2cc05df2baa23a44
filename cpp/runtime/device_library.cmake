# A project has one C++ compiler, so a back end that needs another is built by custom commands.

# Takes the command, a compiler and any flags, from the environment. A build folder remembers it.
function(read_compiler_option option description)
  set(${option} "" CACHE STRING "${description}")
  if(DEFINED ENV{${option}})
    set_property(CACHE ${option} PROPERTY VALUE "$ENV{${option}}")
  endif()
  separate_arguments(flags UNIX_COMMAND "${${option}}")
  list(POP_FRONT flags name)
  unset(compiler PARENT_SCOPE)
  if(name)
    unset(compiler)
    find_program(compiler ${name} NO_CACHE REQUIRED)
    execute_process(COMMAND ${compiler} --version OUTPUT_VARIABLE version COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCH "[^\n]*" version "${version}")
    set(compiler ${compiler} PARENT_SCOPE)
    set(compiler_flags ${flags} PARENT_SCOPE)
    set(compiler_version "${version}" PARENT_SCOPE)
  endif()
endfunction()

# Builds cpp/<backend> and the operations' <backend>*.cpp with the compiler last read. The user's
# flags come last, and so win.
function(add_device_library backend)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "FLAGS;LINK_FLAGS")
  set(flags -O3 ${given_FLAGS} ${compiler_flags})
  list(JOIN flags " " shown_flags)
  list(APPEND flags -std=c++17 -fPIC -fvisibility=hidden)
  set(warnings -Wall -Wextra $<$<BOOL:${KERNELMARK_WERROR}>:-Werror>)

  set(root ${PROJECT_SOURCE_DIR}/cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${root}/${backend}/*.cpp)
  collect_operations(${backend} km::device ${backend}*.cpp)
  list(APPEND sources ${operation_sources})
  set(objects "")
  foreach(source ${sources} ${root}/runtime/device_library.cpp ${root}/runtime/registry.cpp)
    file(RELATIVE_PATH name ${root} ${source})
    string(MAKE_C_IDENTIFIER ${name} name)
    set(object ${PROJECT_BINARY_DIR}/${backend}_${name}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${compiler} ${flags} ${warnings} -iquote ${root} -iquote ${operation_include_dir}
              "-DKM_COMPILER=\"${compiler_version}\"" "-DKM_FLAGS=\"${shown_flags}\""
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      VERBATIM COMMAND_EXPAND_LISTS)
    list(APPEND objects ${object})
  endforeach()

  set(library ${PROJECT_BINARY_DIR}/libkernelmark_${backend}.so)
  add_custom_command(
    OUTPUT ${library}
    COMMAND ${compiler} ${flags} -shared ${objects} ${given_LINK_FLAGS} -o ${library}
    DEPENDS ${objects}
    VERBATIM)
  add_custom_target(${backend}_library ALL DEPENDS ${library})
  install(PROGRAMS ${library} DESTINATION kernelmark/data)
endfunction()
