# What a test needs in its environment to reach each provider. pbricks_use_provider(test name...) sets it.

find_path(PBRICKS_POCL_DIR etc/OpenCL/vendors/pocl.icd PATHS "${PBRICKS_TOOLS_DIR}/pocl" NO_DEFAULT_PATH
          DOC "A conda environment with a PoCL that takes SPIR-V")

find_path(PBRICKS_LAVAPIPE_DIR lib/libvulkan_lvp.so PATHS "${PBRICKS_TOOLS_DIR}/lavapipe" NO_DEFAULT_PATH
          DOC "A conda environment with Mesa's lavapipe and Vulkan's validation layer")

function(pbricks_use_provider test)
  set(environment "")
  if(PBRICKS_POCL_DIR AND ARGN MATCHES "opencl|level-zero")
    # Both providers give PoCL the same modules, so they share its cache.
    list(APPEND environment "OCL_ICD_VENDORS=${PBRICKS_POCL_DIR}/etc/OpenCL/vendors"
         "POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/pocl-cache")
    if(PBRICKS_LEVEL_ZERO_DIR AND ARGN MATCHES level-zero)
      list(APPEND environment "ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:level_zero_test_driver>"
           ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)
    endif()
  endif()
  if(PBRICKS_LAVAPIPE_DIR AND ARGN MATCHES vulkan)
    set(share "${PBRICKS_LAVAPIPE_DIR}/share/vulkan")
    list(APPEND environment "VK_DRIVER_FILES=${share}/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json"
         "VK_LAYER_PATH=${share}/explicit_layer.d" VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
         "LD_LIBRARY_PATH=${PBRICKS_LAVAPIPE_DIR}/lib" "MESA_SHADER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/lavapipe-cache")
    set_tests_properties(${test} PROPERTIES FAIL_REGULAR_EXPRESSION "Validation Error")
  endif()
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT ${environment})
  if(ARGN MATCHES "opencl|level-zero|vulkan")
    set_tests_properties(${test} PROPERTIES LABELS spirv)
    # No machine needs a GPU, but CI has installed PoCL and lavapipe.
    if(DEFINED ENV{CI})
      set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 255)
    endif()
  endif()
endfunction()

# A test that only says why it cannot run.
function(pbricks_add_skip test reason)
  pbricks_add_run(${test} sh -c "echo \"skipped: $0\" && exit 77" "${reason}")
endfunction()
