denied: spec.type
