# What `remove` and `prune` decide with. It is part of the command's library.
upkeep_sources = files('expiry.c', 'holdings.c', 'removal.c')
