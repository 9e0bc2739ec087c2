{{- /* Helm renders files in reverse order of their names, so this fails before another can. */ -}}
{{- with include "tribune.switchMistakes" . }}{{ fail . }}{{ end -}}
{{- with include "tribune.mistakes" . }}{{ fail . }}{{ end -}}
