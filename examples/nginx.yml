---
globals:
  ngx:
    any: true
