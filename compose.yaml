# Redis and MongoDB for this machine alone. Start them with `docker compose up -d`, then:
#   export REDIS_URL=redis://localhost:6379 MONGO_URI=mongodb://localhost:27017
services:
  redis:
    image: redis:7
    command: redis-server --appendonly yes --maxmemory-policy noeviction
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped
  mongo:
    image: mongo:7
    ports: ["127.0.0.1:27017:27017"]
    volumes: ["mongo:/data/db"]
    restart: unless-stopped

volumes:
  redis:
  mongo:
