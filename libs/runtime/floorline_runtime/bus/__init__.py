"""RabbitMQ: numbered event streams, calls, and wake-up signals between replicas."""
