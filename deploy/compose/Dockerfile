# Built from the repository's root.
FROM python:3.13-slim

# git gives each file of a SQL repository its revision.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 975 --home-dir /var/lib/linemon linemon \
 && install --directory --owner linemon /var/lib/linemon /export

ARG EXTRAS=postgres,kafka
RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source[$EXTRAS]"

USER linemon
WORKDIR /var/lib/linemon
ENV LINEMON_CONFIG=/etc/linemon/linemon.toml
EXPOSE 9750
ENTRYPOINT ["linemon"]
CMD ["run"]
