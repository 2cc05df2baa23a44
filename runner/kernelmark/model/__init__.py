"""Cases, signatures, number formats, typed values and errors."""
