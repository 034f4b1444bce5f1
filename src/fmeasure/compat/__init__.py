"""Drop-in replacements for other libraries' APIs, built on fmeasure's counting and averaging."""
