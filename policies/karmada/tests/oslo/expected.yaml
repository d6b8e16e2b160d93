apiVersion: v1
kind: ConfigMap
metadata:
  name: till
data:
  settings.json: '{"database":{"host":"db.north.example.com","port":5432}}'
