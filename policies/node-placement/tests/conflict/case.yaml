denied: spec.nodeSelector.team
