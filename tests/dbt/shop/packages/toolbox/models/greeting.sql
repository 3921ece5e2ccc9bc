select '{{ var('greeting') }}' as word
