# Mosquitto, Brume and Kafka on one machine, for trying things out. It has not been run.
# The brokers ask for no password, so their ports are open to this machine only.
name: brume

services:
  mosquitto:
    image: eclipse-mosquitto:2
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data

  kafka:
    image: apache/kafka:3.9.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Brume writes in transactions, whose topics want three brokers by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  brume:
    build: ../..
    # The pipeline names its modules by relative paths, so it goes beside them.
    command: [run, /usr/share/brume/modules/pipeline.toml]
    environment:
      MQTT: tcp://mosquitto:1883
      KAFKA: kafka:19092
    volumes:
      - ../../pipelines/debs-mqtt-kafka.toml:/usr/share/brume/modules/pipeline.toml:ro
      - state:/var/lib/brume
    depends_on: [mosquitto, kafka]
    restart: unless-stopped

volumes:
  mosquitto:
  kafka:
  state:
