"""What users install in a cluster. Each add-on acts only on the objects that ask for it, so tests can share one."""
