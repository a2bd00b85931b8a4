#pragma once

#include <zip.h>

#include "jit/libraries/shared_library.h"
#include "library_files.h"

namespace weft::lazy {

/// weft's own libzip. Other zip libraries have functions of the same names.
struct Libzip {
  jit::SharedLibrary library = jit::SharedLibrary::open_private("libzip", WEFT_LIBZIP_FILE);
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WEFT_ZIP(name) decltype(&zip_##name) name = library.function<decltype(zip_##name)>("zip_" #name)
  WEFT_ZIP(close);
  WEFT_ZIP(discard);
  WEFT_ZIP(error_code_zip);
  WEFT_ZIP(error_fini);
  WEFT_ZIP(error_init_with_code);
  WEFT_ZIP(error_strerror);
  WEFT_ZIP(fclose);
  WEFT_ZIP(file_add);
  WEFT_ZIP(file_set_dostime);
  WEFT_ZIP(file_strerror);
  WEFT_ZIP(fopen_index);
  WEFT_ZIP(fread);
  WEFT_ZIP(get_error);
  WEFT_ZIP(get_num_entries);
  WEFT_ZIP(open);
  WEFT_ZIP(open_from_source);
  WEFT_ZIP(set_file_compression);
  WEFT_ZIP(source_buffer_fragment);
  WEFT_ZIP(source_filep_create);
  WEFT_ZIP(source_free);
  WEFT_ZIP(stat_index);
  WEFT_ZIP(strerror);
#undef WEFT_ZIP
};

/// Opens it on the first call. Throws DeviceError if it is missing.
inline const Libzip& zip() {
  static const Libzip& loaded = *new Libzip;  // Never freed, so that files work while statics are destroyed.
  return loaded;
}

}  // namespace weft::lazy
