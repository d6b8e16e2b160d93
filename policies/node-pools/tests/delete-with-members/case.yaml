delete: true
denied: crane-1
