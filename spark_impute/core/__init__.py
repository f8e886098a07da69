"""What every stage shares: params, columns and types, summarising, applying fills, persistence."""
