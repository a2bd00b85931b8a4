// plugin_host PLUGIN: loads a plugin that uses weft as Python would, after another has used libstdc++.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* runtime = dlopen("libstdc++.so.6", RTLD_NOW);
  if (argc != 2 || runtime == NULL) return 2;
  // This gives its thread-local state a place on the heap.
  ((void* (*)(void))dlsym(runtime, "__cxa_get_globals"))();
  void* plugin = dlopen(argv[1], RTLD_NOW);
  if (plugin != NULL) return dlclose(plugin);
  puts(dlerror());
  return 1;
}
