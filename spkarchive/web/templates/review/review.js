{% include "review/saving.js" %}
{% include "review/completion.js" %}
{% include "review/queue.js" %}
{% include "review/editor.js" %}
