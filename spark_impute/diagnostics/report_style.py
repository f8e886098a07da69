"""The report's style sheet. Every rule is scoped, so that it can sit inside a notebook."""

STYLE = """
.si{--ink:#1c2733;--soft:#5b6876;--line:#e1e6ec;--seen:#dbe4ee;--gap:#d1541e;color:var(--ink);background:#fff;
font:14px/1.45 system-ui,-apple-system,"Segoe UI",Roboto,"Liberation Sans",sans-serif;max-width:1120px;
margin:0 auto;padding:24px 28px 32px;box-sizing:border-box;print-color-adjust:exact}
.si h1{font-size:26px;margin:0;overflow-wrap:anywhere}
.si h2{font-size:18px;margin:32px 0 0}
.si p{color:var(--soft);margin:3px 0 12px;max-width:860px}
.si .cards{display:flex;flex-wrap:wrap;gap:12px;margin-top:16px}
.si .cards div{flex:1 1 150px;border:1px solid var(--line);border-radius:8px;padding:10px 14px;
color:var(--soft)}
.si .cards b{display:block;font-size:24px;color:var(--ink)}
.si .warn{border-left:4px solid #e0a100;background:#fffaeb;padding:12px 16px;margin-top:28px}
.si .warn h2{margin:0}
.si .scroll{overflow-x:auto}
.si table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums;margin:0;color:var(--ink)}
.si table.wide{width:100%}
.si tr{background:none}
.si th,.si td{padding:4px 8px;border-bottom:1px solid var(--line);text-align:right;white-space:nowrap}
.si th{color:var(--soft);font-weight:600}
.si .l{text-align:left}
.si small{color:var(--soft);font-size:12px}
.si .bar{display:inline-block;width:90px;height:9px;background:var(--seen);border-radius:2px;margin-left:8px}
.si .bar i{display:block;height:100%;background:var(--gap);border-radius:2px}
.si summary{cursor:pointer;color:#1d5fa8;padding:8px}
.si svg{display:block}
.si svg text{font-size:12px;fill:var(--ink)}
.si .pair{display:flex;flex-wrap:wrap;gap:12px 32px;align-items:flex-start}
.si .pair>*{max-width:100%}
@media(max-width:600px){.si{padding:16px 12px}}
"""
