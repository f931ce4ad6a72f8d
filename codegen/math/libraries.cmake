# Links SLEEF into pbricks_codegen, and embeds the part of libclc that GPU kernels can call.

find_library(PBRICKS_SLEEF_LIBRARY NAMES "${CMAKE_SHARED_LIBRARY_PREFIX}sleef${CMAKE_SHARED_LIBRARY_SUFFIX}" REQUIRED)
target_link_libraries(pbricks_codegen PUBLIC "${PBRICKS_SLEEF_LIBRARY}" ${CMAKE_DL_LIBS})

# Older versions have no file of this name.
find_path(PBRICKS_LIBCLC_DIR amdgcn-amd-amdhsa.bc
  HINTS "${PBRICKS_TOOLS_DIR}/libclc/usr/lib/clc"
  PATHS /usr/lib/clc /usr/lib64/clc /usr/share/clc "${LLVM_INSTALL_PREFIX}/share/clc"
  CMAKE_FIND_ROOT_PATH_BOTH DOC "The folder with libclc's bitcode files")
if(NOT PBRICKS_LIBCLC_DIR)
  message(WARNING "libclc was not found, so kernels that call most of <cmath> will fall back from cuda and hip "
                  "to the CPU. Set PBRICKS_LIBCLC_DIR to the folder with libclc 22's amdgcn-amd-amdhsa.bc.")
endif()
find_program(PBRICKS_LLVM_OPT opt PATHS "${LLVM_TOOLS_BINARY_DIR}" NO_DEFAULT_PATH REQUIRED)

set(bitcode_dir "${CMAKE_CURRENT_BINARY_DIR}/bitcode")
set(bitcode_names ptx amdgcn)
set(bitcode_sources nvptx64--.bc amdgcn-amd-amdhsa.bc)
foreach(name source IN ZIP_LISTS bitcode_names bitcode_sources)
  set(input "")
  if(PBRICKS_LIBCLC_DIR)
    set(input "${PBRICKS_LIBCLC_DIR}/${source}")
  endif()
  add_custom_command(OUTPUT "${bitcode_dir}/${name}.bc"
    COMMAND "${CMAKE_COMMAND}" "-DOPT=${PBRICKS_LLVM_OPT}" "-DFUNCTIONS=${PROJECT_SOURCE_DIR}/ir/math.def"
            "-DINPUT=${input}" "-DOUTPUT=${bitcode_dir}/${name}.bc" -P "${CMAKE_CURRENT_LIST_DIR}/trim_libclc.cmake"
    DEPENDS ${input} "${PROJECT_SOURCE_DIR}/ir/math.def" "${CMAKE_CURRENT_LIST_DIR}/trim_libclc.cmake"
    COMMENT "Extracting the ${name} math functions from libclc" VERBATIM)
endforeach()
set_source_files_properties("${CMAKE_CURRENT_LIST_DIR}/libclc.cpp" PROPERTIES
  COMPILE_DEFINITIONS "PBRICKS_BITCODE_DIR=\"${bitcode_dir}\""
  OBJECT_DEPENDS "${bitcode_dir}/ptx.bc;${bitcode_dir}/amdgcn.bc")
