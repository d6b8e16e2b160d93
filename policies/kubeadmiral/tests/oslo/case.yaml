target: oslo
# On files, KubeAdmiral appends again each time.
once: true
