# Not in the package's root, where every package manager would take it for an install script.
{
  "targets": [
    {
      "target_name": "watchgpu",
      "sources": [
        "addon.cc",
        "call_gate.cc",
        "driver.cc",
        "nvml_library.cc",
        "process_list.cc",
        "reading.cc",
        "sampler.cc"
      ],
      "include_dirs": ["include"],
      "defines": ["NAPI_VERSION=8", "NAPI_CPP_EXCEPTIONS", "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"],
      "conditions": [
        ["OS=='win'", {
          "sources": ["platform_windows.cc"],
          "defines": ["NOMINMAX"],
          "defines!": ["_HAS_EXCEPTIONS=0"],
          "msvs_settings": {"VCCLCompilerTool": {"ExceptionHandling": 1}}
        }, {
          "sources": ["platform_linux.cc"],
          "cflags_cc!": ["-fno-exceptions"],
          "cflags_cc": ["-fexceptions", "-fvisibility=hidden"],
          "ldflags": ["-s", "-Wl,-z,nodelete", "-Wl,--version-script=<(module_root_dir)/exports.map"],
          "libraries": ["-Wl,--no-as-needed,-l:libdl.so.2,--as-needed"]
        }]
      ]
    }
  ]
}
