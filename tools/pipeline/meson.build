pipeline_lib = static_library('pipeline', 'batch.c', 'protect.c', dependencies: tool_libraries)
