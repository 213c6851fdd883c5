# What `run` supervises a job with. It is part of the command's library.
job_sources = files('escapes.c', 'job.c', 'keeper.c', 'shim_copy.c', 'tree.c')
