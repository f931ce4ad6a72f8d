if(NOT PBRICKS_BUILD_EXAMPLES)
  return()
endif()

# pbricks_add_example_run(name pattern [arguments...]): the example's output matches the pattern.
function(pbricks_add_example_run name pattern)
  pbricks_add_run(examples.${name} example_${name} ${ARGN})
  set_tests_properties(examples.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}"
                       FAIL_REGULAR_EXPRESSION "DIFFERENT;ran on '(native|seq)'")
endfunction()

pbricks_add_example_run(doubling "seq: 2 4 6 8 10\ncpu: 2 4 6 8 10\n[a-z+-]+: 2 4 6 8 10\n")
pbricks_add_example_run(matrix_sum "11 22 33\n44 55 66\ntotal 231\n")
pbricks_add_example_run(transpose "1 4\n2 5\n3 6\nas expected: .*transpose.cpp:[0-9]+: element 2 ")
# The stationary distribution is (21, 13, 12) / 46.
pbricks_add_example_run(matrix_product "sun 0.4565, cloud 0.2826, rain 0.2609")
pbricks_add_example_run(mandelbrot "MulticoreBrick +cpu [^\n]* same\n.*wrote mandelbrot.png")

pbricks_add_test(image_test SOURCES image_test.cpp LINK pbricks_example_support)
pbricks_add_test(sobel_test SOURCES sobel_test.cpp LINK pbricks pbricks_example_support PER_PROVIDER)
add_dependencies(sobel_test example_sobel)
target_compile_definitions(sobel_test PRIVATE "SOBEL=\"$<TARGET_FILE:example_sobel>\"" "PHOTOGRAPHS=\"${PBRICKS_PHOTOGRAPHS}\"")

pbricks_add_test(applications_test SOURCES gradients_test.cpp searches_test.cpp simulations_test.cpp
                 LINK pbricks KERNELS PROVIDERS seq cpu cuda opencl level-zero SLOW_ON level-zero)
pbricks_add_example_run(bitonic_sort "1001 keys in 55 stages on [a-z-]+: the same as" 1001)
pbricks_add_example_run(heat "largest error [0-9.]+e-0[34]\nwrote heat.png" 32 10)
pbricks_add_example_run(mesh_flux "0[.]496[0-9]+ of dye before, 0[.]496[0-9]+ after\nwrote mesh_flux.png" 21)
pbricks_add_example_run(airfoil "192 cells: lift 0[.][0-9]+, .* the same\nwrote airfoil.png" 24)
pbricks_add_example_run(n_body "300 bodies, 5 steps: .*wrote n_body.png" 300 5)
pbricks_add_example_run(poisson "[0-9]+ iterations, mean error [0-9.]+e-1[2-9]" 40)
pbricks_add_example_run(wave "round 2: misfit .*wrote wave.png" 16 3)
pbricks_add_example_run(pixel_clusters "event 5: 20 clusters\nwrote pixel_clusters.png" 6 20)
if(PBRICKS_PHOTOGRAPHS)
  pbricks_add_example_run(k_center "wrote k_center.png in 8 colours" "${PBRICKS_PHOTOGRAPHS}/chelsea.png" 8)
  pbricks_add_example_run(lines "votes: normal at .*wrote lines.png" "${PBRICKS_PHOTOGRAPHS}/rocket.jpg")
endif()
