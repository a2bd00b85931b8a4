# Checks that LIBRARY exports only weft's names, and imports only those of TBB and of the C and C++ runtimes.

function(check_symbols option allowed verb)
  execute_process(COMMAND ${NM} --dynamic ${option} --format=just-symbols ${LIBRARY} COMMAND_ERROR_IS_FATAL ANY
    OUTPUT_VARIABLE names OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE "\n" ";" names "${names}")
  list(FILTER names EXCLUDE REGEX ${allowed})
  if(names)
    message(FATAL_ERROR "${LIBRARY} ${verb} ${names}")
  endif()
endfunction()

check_symbols(--defined-only "4weft|^__jit_debug_" exports)
# LLVM refers to zlib and zstd for compressed sections, which no kernel has.
check_symbols(--undefined-only "@(GLIBC|CXXABI|GCC)|3tbb|^TBB_|^_ITM_|^__|^ZSTD_|^(un)?compress|^crc32" imports)
