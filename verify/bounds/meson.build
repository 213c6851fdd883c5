verify_bounds_sources = files(
  'functions.c')
