"""The helper modules of `RenderMiddleware`, which decide what is rendered."""
