target: oslo
