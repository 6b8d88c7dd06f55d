description: One row for each input record that could not be read, or that broke a rule for its values.
fields:
  - name: source_file
    type: string
    description: The input file that holds the rejected record.
    constraints: {required: true}
  - name: source_line
    type: integer
    description: The line of the input file on which the record begins. The first line is 1.
    constraints: {required: true}
  - name: reason
    type: string
    description: The reason why the record was rejected.
    constraints: {required: true}
  - name: text
    type: string
    description: The record as it is written in the file. It is cut off after 4,000 characters.
    private: true
