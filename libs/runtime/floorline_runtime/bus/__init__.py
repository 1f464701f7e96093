"""RabbitMQ: numbered streams, calls, and wake-ups between replicas."""
