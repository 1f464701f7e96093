# For PLCs that cannot do TLS. Their passwords and messages then cross the network in the clear.
# To use it, add to .env: COMPOSE_FILE=compose.yaml:deploy/plain-mqtt.yaml
services:
  mosquitto:
    ports: ["${MQTT_PORT:-1883}:1883"]
