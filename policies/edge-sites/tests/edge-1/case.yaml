target: edge-1
