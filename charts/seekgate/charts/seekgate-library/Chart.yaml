apiVersion: v2
name: seekgate-library
description: The seekgate container and its volumes, for the gateway and for sidecars
type: library
version: 0.2.0
