from seekgate_rewriters.apis.rendered import rendered_body as describe_rendered

__all__ = ["describe_rendered"]
