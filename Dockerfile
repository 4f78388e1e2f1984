FROM python:3.14-slim-trixie AS build
WORKDIR /src
# The dependencies get a layer of their own, which outlives changes to the source. A read-only root cannot cache
# bytecode, so it is compiled here, except for the libraries' own tests.
COPY requirements-image.txt ./
RUN python -m venv --without-pip /opt/seekgate \
 && python -m pip --python /opt/seekgate install --no-cache-dir --no-deps --no-compile --only-binary :all: \
    -r requirements-image.txt \
 && python -m compileall -q -x '/tests/' /opt/seekgate
COPY pyproject.toml README.md LICENSE ./
COPY rewriters rewriters
COPY proxy proxy
RUN python -m pip --python /opt/seekgate install --no-cache-dir --no-deps . \
 && python -m pip --python /opt/seekgate check

FROM python:3.14-slim-trixie
COPY --from=build /opt/seekgate /opt/seekgate
# Only a tokenizer download writes anything, and it writes under HOME.
ENV PATH=/opt/seekgate/bin:$PATH HOME=/tmp SEEKGATE_HOST=0.0.0.0
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["seekgate"]
CMD ["serve"]
