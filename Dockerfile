FROM python:3.13-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/notepick && /opt/notepick/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml .
COPY migrations migrations
COPY models models
COPY examples examples
COPY app app
RUN /opt/notepick/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
# Only /data is written to. Group 0 may write there, and is the group of any uid that the image does not know.
RUN useradd --uid 10001 --gid 0 --no-create-home notepick && install -d -o notepick -g 0 -m 2770 /data
COPY --from=build /opt/notepick /opt/notepick
USER 10001
ENV PATH=/opt/notepick/bin:$PATH NOTEPICK_HOME=/data NUMBA_CACHE_DIR=/data/compiled HOME=/data TMPDIR=/data
# A new volume starts with these compiled loops. On another kind of processor they are compiled again.
RUN NOTEPICK_HOME=/data/scratch notepick prepare && rm -r /data/scratch && chmod -R g+rwX /data/compiled
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["notepick"]
CMD ["serve", "--host", "0.0.0.0"]
