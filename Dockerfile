# The dependencies have a layer of their own, which is built again only when their list changes.
FROM python:3.11-slim AS requirements
COPY pyproject.toml .
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['postgres'], sep='\n')" > requirements.txt

FROM python:3.11-slim AS build
WORKDIR /src
COPY --from=requirements requirements.txt .
COPY constraints.txt .
RUN python -m venv /opt/coordinator \
    && /opt/coordinator/bin/pip install --no-cache-dir -c constraints.txt -r requirements.txt
COPY pyproject.toml README.md app.yml ./
COPY bot bot
RUN /opt/coordinator/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
# A container reaches its agents by ssh.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 coordinator \
    && install -d -o coordinator -g coordinator -m 700 /var/lib/coordinator
COPY --from=build /opt/coordinator /opt/coordinator
ENV PATH=/opt/coordinator/bin:$PATH \
    COORDINATOR_HOST=0.0.0.0 \
    COORDINATOR_STATE_DIR=/var/lib/coordinator \
    COORDINATOR_CONFIG_DIR=/etc/coordinator
USER 10001
WORKDIR /home/coordinator
VOLUME /var/lib/coordinator
EXPOSE 8000
# A first start after an upgrade migrates the database.
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f\"http://127.0.0.1:{os.getenv('COORDINATOR_PORT', 8000)}/healthz\", timeout=5)"]
ENTRYPOINT ["coordinator"]
CMD ["serve"]
