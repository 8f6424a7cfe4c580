"""`python -m scripts.doc_tables` brings every marked table up to date with results/."""

from scripts.doc_tables import ROOT, pages_with_tables, with_fresh_tables

for page in pages_with_tables():
    text = page.read_text(encoding="utf-8")
    if (fresh := with_fresh_tables(text)) != text:
        page.write_text(fresh, encoding="utf-8", newline="\n")
        print(f"updated {page.relative_to(ROOT)}")
