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
RUN useradd --uid 10001 --create-home notepick && install -d -o notepick /data
COPY --from=build /opt/notepick /opt/notepick
USER 10001
ENV PATH=/opt/notepick/bin:$PATH NOTEPICK_HOME=/data NUMBA_CACHE_DIR=/home/notepick/compiled
# Compiled loops suit one kind of processor. On another they are compiled again, so their folder is writable.
RUN NOTEPICK_HOME=$HOME/scratch notepick prepare && rm -r $HOME/scratch
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["notepick"]
CMD ["serve", "--host", "0.0.0.0"]
