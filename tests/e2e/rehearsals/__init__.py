"""Generated changes, each rehearsed and then carried out, to see whether the rehearsal was right."""
