"""Tables in, validated series out."""
