---
# The shell module, because the command module expands $NAME and ~ in its arguments.
# cat reads what sledctl has not, or Ansible would meet a broken pipe and drop the error message.
- name: Run sledctl launch
  ansible.builtin.shell:
    cmd: >-
      {{ sledctl_program | quote }} launch --file - --json --quiet --wait {{ sledctl_wait | quote }}
      {% for name, value in sledctl_vars.items() %} --set {{ (name ~ '=' ~ value) | quote }}{% endfor %}
      {% if sledctl_config %} --config {{ sledctl_config | quote }}{% endif %}
      {% if sledctl_if_generation != '' %} --if-generation {{ sledctl_if_generation | quote }}{% endif %}
      {% if sledctl_replace | bool %} --replace{% endif %}
      {% if sledctl_rollback | bool %} --rollback{% endif %}
      {% if sledctl_snapshot | bool %} --snapshot{% endif %}
      {% if ansible_check_mode %} --dry-run{% endif %}
      ; code=$?; cat >/dev/null; exit $code
    stdin: "{{ sledctl_spec | string }}"
  register: sledctl_run
  check_mode: false
  # The spec may hold secrets, and sledctl's answer does not. So the tasks below do the reporting.
  no_log: true
  changed_when: false
  failed_when: false

- name: Read the answer
  vars:
    code: "{{ sledctl_run.rc | default(1) }}"
    # There is no JSON if sledctl did not run, or was killed.
    answer: >-
      {{ sledctl_run.stdout | from_json if (sledctl_run.stdout | default('')).endswith('}')
         else {'error': sledctl_run.stderr | default(sledctl_run.module_stderr) | default('') or 'sledctl gave no answer'} }}
  ansible.builtin.set_fact:
    sledctl_result:
      status: >-
        {{ 'failed' if 'error' in answer or code | int not in [0, 3] else 'waiting' if code | int == 3
           else 'changed' if answer.changed else 'unchanged' }}
      changed: "{{ answer.changed | default(false) }}"
      generation: "{{ answer.generation | default('') }}"
      problems: >-
        {% set lines = [answer.error] if 'error' in answer else [] -%}
        {% for zone in answer.sets | default([]) + answer.zones | default([]) if zone.outcome != 'done' -%}
        {% set _ = lines.append(zone.name ~ ': ' ~ zone.outcome ~ ': ' ~ zone.reason) -%}
        {% endfor -%}
        {{ lines }}
      answer: "{{ answer }}"

- name: Launch the zones
  ansible.builtin.debug:
    msg: "{{ [sledctl_result.status] + sledctl_result.problems + sledctl_result.answer.warnings | default([]) }}"
  changed_when: sledctl_result.changed

# Apart from the task above, since Ansible does not count a failed task's changes.
- name: Fail for what went wrong
  ansible.builtin.fail:
    msg: "{{ sledctl_result.problems | join('\n') }}"
  when: sledctl_result.status == 'failed' or (sledctl_result.status == 'waiting' and sledctl_waiting_fails | bool)
