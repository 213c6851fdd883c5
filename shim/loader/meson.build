audit_sources = files('audit.c')
