"""What is kept between requests: the stored formats, and how dropped reasoning is found again. No I/O."""
