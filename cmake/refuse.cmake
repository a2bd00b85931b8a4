message(FATAL_ERROR "${CAUSE}")
